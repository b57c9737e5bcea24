subdir('events')
subdir('hotspot')
subdir('runtime')

record_libraries = [format, events, dependency('threads')]

record = declare_dependency(
  link_with: static_library(
    'record',
    'accounts.c',
    'address_space.c',
    'attach.c',
    'bpf_sizes.c',
    'books.c',
    'charges.c',
    'cpu_aarch64.c',
    'cpu_time.c',
    'cpu_x86_64.c',
    'crew.c',
    'deep_program.c',
    'deep_stacks.c',
    'drain.c',
    'fast_sampling.c',
    'host.c',
    'image.c',
    'image_store.c',
    'jit_image.c',
    'kernel.c',
    'kernel_code.c',
    'kernel_lists.c',
    'kernel_modules.c',
    'launcher.c',
    'long_losses.c',
    'mapped_file.c',
    'mapping_check.c',
    'maps_snapshot.c',
    'origin_live.c',
    'perf_map_poll.c',
    'perf_record.c',
    'period.c',
    'pipeline.c',
    'proc_files.c',
    'proc_scan.c',
    'recorder.c',
    'refusal.c',
    'ring.c',
    'rotation.c',
    'sample_stack.c',
    'sampler.c',
    'scope.c',
    'sorter.c',
    'tasks.c',
    'time_namespace.c',
    'unsampled.c',
    'unwind.c',
    'unwind_step.c',
    'walk_ahead.c',
    'warm_up.c',
    hotspot_sources,
    runtime_sources,
    dependencies: record_libraries,
  ),
  dependencies: record_libraries,
)

commands += executable('operf', 'operf/main.c', 'operf/options.c', dependencies: record, install: true)

configure_file(
  input: 'operf/opkit.service.in',
  output: 'opkit.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)

subdir('ocount')
subdir('ophelp')
subdir('opcontrol')
if not recorder_only
  subdir('opimport')
endif
