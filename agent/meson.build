agent_directory = get_option('libdir') / 'oprofile'
bytes = files('bytes.c')
side_file = files('side_file.c')

code_log_arguments = ['-D_FILE_OFFSET_BITS=64']
code_log = declare_dependency(
  link_with: static_library(
    'code_log',
    'code_file.c',
    'code_log.c',
    'live_code.c',
    'named_file.c',
    'scope_table.c',
    bytes,
    side_file,
    c_args: code_log_arguments,
    include_directories: root,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  compile_args: code_log_arguments,
  include_directories: root,
  dependencies: dependency('threads'),
  # The log outlives dlclose(), so that a library that is loaded again does not start a second one.
  link_args: '-Wl,-z,nodelete',
)

# The JVM agents need only a JDK's headers, which are the same for every CPU.
jdk_home = get_option('jdk')
javac = find_program(jdk_home == '' ? 'javac' : jdk_home / 'bin' / 'javac', required: false)
if jdk_home == '' and javac.found()
  jdk_home = run_command('realpath', javac.full_path(), check: true).stdout().strip()
  jdk_home = import('fs').parent(import('fs').parent(jdk_home))
endif
jvmti = declare_dependency(
  compile_args: ['-isystem', jdk_home / 'include', '-isystem', jdk_home / 'include' / 'linux'],
)
has_jvmti = jdk_home != '' and cc.has_header('jvmti.h', dependencies: jvmti)
if not has_jvmti
  warning('No JDK was found, so the JVM agents are not built; -Djdk=DIRECTORY names one.')
endif

subdir('opagent')
if has_jvmti
  subdir('jvmti')
  subdir('mtrace')
endif
