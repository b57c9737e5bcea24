jar = find_program(jdk_home / 'bin' / 'jar', required: false)
if not (javac.found() and jar.found() and import('fs').exists(jdk_home / 'lib' / 'modules'))
  warning('libmtrace.so is not built: it needs javac and jar from JDK 9 or later.')
  subdir_done()
endif

counter_class = custom_target(
  input: 'OpkitCalls.java',
  output: 'counter_class.c',
  command: [find_program('embed-class'), javac.full_path(), '@INPUT@', '@PRIVATE_DIR@'],
  capture: true,
)

shared_module(
  'mtrace',
  'agent.c',
  'bytecode.c',
  'class_file.c',
  'code_attribute.c',
  'counts.c',
  'name.c',
  'options.c',
  'remarks.c',
  'report.c',
  'rewrite.c',
  'stack_map.c',
  bytes,
  counter_class,
  side_file,
  include_directories: root,
  dependencies: jvmti,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: agent_directory,
)

# -agentlib:mtrace looks only where the dynamic linker does.
install_symlink('libmtrace.so', install_dir: get_option('libdir'), pointing_to: 'oprofile/libmtrace.so')
meson.add_install_script(meson.project_source_root() / 'packaging' / 'refresh-libraries')

custom_target(
  input: 'manifest.txt',
  output: 'mtrace.jar',
  command: [jar, '--create', '--file', '@OUTPUT@', '--manifest', '@INPUT@'],
  install: true,
  install_dir: agent_directory,
)
