event_listing = declare_dependency(
  link_with: static_library('event_listing', 'catalog.c', 'listing.c', dependencies: record),
  dependencies: record,
)

commands += executable('ophelp', 'main.c', dependencies: event_listing, install: true)
