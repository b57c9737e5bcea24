cmocka = dependency('cmocka')
support = static_library('support', 'unit/support.c', dependencies: [cmocka, format])

foreach name : [
  'archive',
  'base',
  'command_text',
  'damage',
  'jit',
  'kernel_lookup',
  'methods',
  'modules',
  'perf_map',
  'names',
  'parallel_unwind',
  'period',
  'pipeline',
  'remote',
  'rules',
  'short_tasks',
  'stack_pieces',
  'stack_tops',
  'timeline',
  'unwind',
  'x86',
]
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
    'workloads/crowd.c',
    'workloads/failing.c',
    'workloads/faults.c',
    'workloads/fixed_work.c',
    'workloads/forbid.c',
    'workloads/inlines.c',
    'workloads/jit_loop.c',
    'workloads/many_cpus.c',
    'workloads/mappings.c',
    'workloads/neighbours.c',
    'workloads/odd_jvm.c',
    'workloads/opagent_client.c',
    'workloads/plugin.c',
    'workloads/processes.c',
    'workloads/remaps.c',
    'workloads/server.c',
    'workloads/shares.c',
    'workloads/short_calls.c',
    'workloads/stacks.c',
    'workloads/stubs.c',
    'workloads/threads.c',
    'workloads/timed.c',
    'workloads/toy_jit.c',
    'workloads/waiting.c',
    'workloads/with_capabilities.c',
  )
endif

# The rewriter needs no JDK, so it is tested even where libmtrace.so is not built.
rewriter = [bytes]
foreach name : ['bytecode', 'class_file', 'code_attribute', 'name', 'rewrite', 'stack_map']
  rewriter += files('../agent/mtrace' / name + '.c')
endforeach
program = executable(
  'test_class_file',
  'unit/test_class_file.c',
  rewriter,
  link_with: support,
  link_args: '-Wl,--wrap=calloc,--wrap=realloc',
  dependencies: [cmocka, format],
)
test('class_file', program, timeout: 300)
program = executable(
  'test_side_file',
  'unit/test_side_file.c',
  side_file,
  dependencies: [cmocka, format],
)
test('side_file', program, timeout: 300)
if has_jvmti
  static_library('method_events', 'bench/method_events.c', dependencies: jvmti)
endif

program = executable(
  'test_events',
  'unit/test_events.c',
  link_with: [support, count_report],
  dependencies: [cmocka, record],
)
test('events', program, timeout: 300)

program = executable(
  'test_hybrid',
  'unit/test_hybrid.c',
  files('../record/ocount/counters.c', '../record/ocount/family.c'),
  link_with: [support, count_report],
  link_args: '-Wl,--wrap=event_open',
  dependencies: [cmocka, record],
)
test('hybrid', program, timeout: 300)

executable('floor', 'bench/floor.c', dependencies: dependency('threads'))
program = executable(
  'test_sampler',
  'unit/test_sampler.c',
  link_with: support,
  link_args: '-Wl,--wrap=event_open,--wrap=ioctl,--wrap=host_kernel_setting,--wrap=host_online_cpus,--wrap=sched_getaffinity',
  dependencies: [cmocka, record],
)
test('sampler', program, timeout: 300)

program = executable(
  'test_other_machines',
  'unit/test_other_machines.c',
  link_with: support,
  link_args: [
    '-Wl,--wrap=syscall,--wrap=read,--wrap=ioctl,--wrap=sched_getaffinity',
    '-Wl,--wrap=host_kernel_setting,--wrap=host_online_cpus',
  ],
  dependencies: [cmocka, record],
)
test('other_machines', program, timeout: 300)

executable('replay', 'bench/replay.c', dependencies: record)

subdir('fuzz')
