commands += executable(
  'optop',
  'keys.c',
  'live.c',
  'main.c',
  'rows.c',
  'save.c',
  'screen.c',
  'source_rows.c',
  'state.c',
  'task_rows.c',
  dependencies: [query, dependency('ncursesw')],
  install: true,
)
