executable(
  'opannotate',
  'assembly_mode.c',
  'listing.c',
  'main.c',
  'objdump.c',
  'options.c',
  'output_tree.c',
  'places.c',
  'source_mode.c',
  'sources.c',
  dependencies: query,
  install: true,
)
