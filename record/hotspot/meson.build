hotspot_sources = files(
  'blobs.c',
  'hotspot.c',
  'layout.c',
  'methods.c',
  'remote.c',
  'sites.c',
  'step_x86_64.c',
  'x86_decode.c',
)
