library = static_library(
  'importers',
  'oprofile/file.c',
  'oprofile/images.c',
  'oprofile/import.c',
  'oprofile/losses.c',
  'oprofile/path.c',
  'oprofile/session.c',
  'perf/events.c',
  'perf/features.c',
  'perf/header.c',
  'perf/header_read.c',
  'perf/import.c',
  'perf/kernel.c',
  'perf/machine.c',
  'perf/reader.c',
  'perf/samples.c',
  'perf/stream.c',
  dependencies: record,
)
importers = declare_dependency(link_with: library, dependencies: record)

commands += executable('opimport', 'main.c', dependencies: importers, install: true)
