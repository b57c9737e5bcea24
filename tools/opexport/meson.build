executable(
  'opexport',
  'folded.c',
  'main.c',
  dependencies: query,
  install: true,
)
