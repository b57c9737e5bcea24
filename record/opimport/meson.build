library = static_library(
  'importers',
  'oprofile_file.c',
  'oprofile_images.c',
  'oprofile_import.c',
  'oprofile_losses.c',
  'oprofile_path.c',
  'oprofile_session.c',
  'perf_events.c',
  'perf_features.c',
  'perf_header.c',
  'perf_header_read.c',
  'perf_import.c',
  'perf_kernel.c',
  'perf_origin.c',
  'perf_reader.c',
  'perf_samples.c',
  'perf_stream.c',
  dependencies: record,
)
importers = declare_dependency(link_with: library, dependencies: record)

commands += executable('opimport', 'main.c', dependencies: importers, install: true)
