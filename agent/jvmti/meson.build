shared_library(
  'jvmti_oprofile',
  'agent.c',
  'compiled_scopes.c',
  'method.c',
  version: '0.0.0',
  dependencies: [code_log, jvmti],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: agent_directory,
)
