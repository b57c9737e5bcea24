hotspot_sources = files(
  'blobs.c',
  'debug_flag.c',
  'exact_java.c',
  'hotspot.c',
  'layout.c',
  'methods.c',
  'pc_descs.c',
  'remote.c',
  'shenandoah.c',
  'sites.c',
  'step_x86_64.c',
  'x86_decode.c',
)
