bpf_targets = {'x86_64': 'TARGET_X86_64', 'aarch64': 'TARGET_AARCH64'}
wanted = get_option('bpf')
if host_machine.cpu_family() not in bpf_targets or host_machine.endian() != 'little'
  wanted = wanted.require(false, error_message: 'opkit has BPF programs only for x86-64 and aarch64')
endif
clang = find_program('clang', native: true, required: wanted)
libbpf = dependency('libbpf', version: '>= 1.0', required: wanted.disable_auto_if(not clang.found()))

bpf_sources = files('stack_pieces.c')
if not libbpf.found()
  bpf_sources += files('without_libbpf.c')
else
  bpf_sources += files('names_libbpf.c', 'objects.c', 'sampling_libbpf.c')
  # The kernel's headers for this machine serve for any: the programs use only their BPF part.
  multiarch = run_command(clang, '-print-multiarch', check: false).stdout().strip()
  bpf_flags = [
    '--target=bpfel',
    '-std=gnu11',
    '-O2',
    '-g',
    '-ffreestanding',
    '-Wall',
    '-Wextra',
    get_option('werror') ? '-Werror' : [],
    '-D' + bpf_targets[host_machine.cpu_family()],
    '-ffile-prefix-map=' + meson.project_source_root() + '=.',
    '-fdebug-compilation-dir=.',
    '-I' + meson.project_source_root(),
    '-idirafter' + libbpf.get_variable('includedir'),
    '-idirafter/usr/include/' + multiarch,
  ]
  foreach name : ['names', 'sampling']
    bpf_sources += custom_target(
      input: 'kernel' / name + '.bpf.c',
      output: name + '_object.c',
      depfile: name + '_object.c.d',
      command: [find_program('compile-program'), clang, '@INPUT@', '@OUTPUT@', bpf_flags],
    )
  endforeach
endif
