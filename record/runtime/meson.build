runtime_sources = files(
  'late_names.c',
  'readings.c',
  'runtime.c',
  'target.c',
)
