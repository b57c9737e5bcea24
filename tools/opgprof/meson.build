commands += executable(
  'opgprof',
  'convert.c',
  'gmon.c',
  'main.c',
  dependencies: query,
  install: true,
)
