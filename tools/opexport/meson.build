commands += executable(
  'opexport',
  'export.c',
  'folded.c',
  'jsonl.c',
  'main.c',
  'pprof.c',
  'pprof_tables.c',
  dependencies: query,
  install: true,
)
