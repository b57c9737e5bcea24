# tests/fuzz/run builds with this flag. Any other build gets our own small mutator.
has_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
driver = declare_dependency(
  link_whole: static_library(
    'fuzz',
    'fuzz.c',
    has_libfuzzer ? [] : 'mutator.c',
    dependencies: [cmocka, format],
  ),
  link_with: support,
  link_args: ['-Wl,--wrap=file_open_regular', has_libfuzzer ? '-fsanitize=fuzzer' : []],
  dependencies: cmocka,
)
invented = declare_dependency(
  sources: 'invented_memory.c',
  link_args: '-Wl,--wrap=remote_read_some,--wrap=remote_gather,--wrap=host_time_ns',
)
invented_jvm = declare_dependency(dependencies: invented, link_args: '-Wl,--wrap=hotspot_exports_find')

foreach name, needs : {
  'archive': [[], query],
  'class_file': [rewriter, format],
  'command': [[], format],
  'hotspot': [[], [record, invented_jvm]],
  'hsperfdata': [[], format],
  'jitdump': ['code_file.c', format],
  'line_header': [[], format],
  'oprofile': [[], importers],
  'perf_data': [[], importers],
  'perf_map': ['code_file.c', format],
  'python': [[], [record, invented]],
  'smap': [[], format],
  'specification': [[], query],
  'unwind': [[], record],
  'v8': [[], [record, invented]],
  'zip': [[], format],
}
  executable('fuzz_' + name, name + '.c', needs[0], dependencies: [driver, needs[1]])
endforeach
