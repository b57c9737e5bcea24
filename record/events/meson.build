libpfm = cc.find_library(
  'pfm',
  has_headers: 'perfmon/pfmlib_perf_event.h',
  required: get_option('libpfm').disable_auto_if(recorder_only),
)

# It calls host.c and refusal.c, so a program that links this also links `record`.
events = declare_dependency(
  link_with: static_library(
    'events',
    'catalog.c',
    'event.c',
    'generic.c',
    'listing.c',
    libpfm.found() ? 'model_libpfm.c' : 'model_none.c',
    'pmu.c',
    'probe.c',
    'resolve.c',
    'spec.c',
    dependencies: [format, libpfm],
  ),
  dependencies: [format, libpfm],
)
