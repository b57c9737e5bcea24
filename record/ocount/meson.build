count_report = static_library('count_report', 'report.c', 'tally.c', dependencies: format)

commands += executable(
  'ocount',
  'attach.c',
  'counters.c',
  'family.c',
  'main.c',
  'options.c',
  link_with: count_report,
  dependencies: record,
  install: true,
)
