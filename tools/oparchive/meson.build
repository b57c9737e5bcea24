executable(
  'oparchive',
  'inspect.c',
  'main.c',
  dependencies: query,
  install: true,
)
