record_libraries = [format, dependency('threads')]

record = declare_dependency(
  link_with: static_library(
    'record',
    'address_space.c',
    'cpu_x86_64.c',
    'drain.c',
    'host.c',
    'image.c',
    'image_store.c',
    'kernel.c',
    'launcher.c',
    'mapped_file.c',
    'output.c',
    'perf_record.c',
    'pipeline.c',
    'proc_scan.c',
    'recorder.c',
    'refusal.c',
    'ring.c',
    'sample_stack.c',
    'sampler.c',
    'sorter.c',
    'tasks.c',
    'unwind.c',
    'unwind_step.c',
    dependencies: record_libraries,
  ),
  dependencies: record_libraries,
)

executable('operf', 'operf/main.c', 'operf/options.c', dependencies: record, install: true)
