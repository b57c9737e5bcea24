executable(
  'ophelp',
  'catalog.c',
  'listing.c',
  'main.c',
  dependencies: [events, record],
  install: true,
)
