cmocka = dependency('cmocka')
support = static_library('support', 'unit/support.c', dependencies: [cmocka, format])

foreach name : ['archive', 'base', 'damage', 'names', 'pipeline', 'rules', 'unwind']
  program = executable(
    'test_' + name,
    'unit/test_' + name + '.c',
    link_with: support,
    dependencies: [cmocka, name == 'names' ? query : record],
  )
  test(name, program, timeout: 300)
endforeach

# The end-to-end tests compile these in many ways. Here they only meet our warnings and linters.
if host_machine.cpu_family() == 'x86_64'
  static_library(
    'workloads',
    'workloads/bare.c',
    'workloads/can_sample.c',
    'workloads/fixed_work.c',
    'workloads/forbid.c',
    'workloads/inlines.c',
    'workloads/opagent_client.c',
    'workloads/plugin.c',
    'workloads/processes.c',
    'workloads/shares.c',
    'workloads/stacks.c',
  )
endif
