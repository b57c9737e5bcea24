executable(
  'opimport',
  'main.c',
  dependencies: record,
  install: true,
)
