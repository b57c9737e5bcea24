shared_library(
  'opagent',
  'lines.c',
  'opagent.c',
  version: '1.0.1',
  dependencies: code_log,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'opagent.map',
  link_depends: 'opagent.map',
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: agent_directory,
)
install_headers('opagent.h')

# The dynamic linker does not search the agents' directory by itself.
import('pkgconfig').generate(
  name: 'opagent',
  description: 'Names just-in-time compiled code for operf',
  libraries: ['-L${libdir}/oprofile', '-Wl,-rpath,${libdir}/oprofile', '-lopagent'],
)
