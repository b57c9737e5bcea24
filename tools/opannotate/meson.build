commands += executable(
  'opannotate',
  'assembly_mode.c',
  'hot_mode.c',
  'listing.c',
  'main.c',
  'options.c',
  'source_mode.c',
  dependencies: query,
  install: true,
)
