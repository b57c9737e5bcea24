manual_directory = get_option('datadir') / 'doc' / 'opkit'
if not recorder_only
  install_subdir('../docs', install_dir: manual_directory, strip_directory: true)
endif

names = []
foreach command : commands
  names += command.name()
endforeach

make_man_page = find_program('make-man-page')
foreach command : commands
  install_data(
    'completion.bash',
    rename: command.name(),
    install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  )
  # A page is made by running its command.
  if not meson.is_cross_build()
    custom_target(
      input: 'shared.man',
      output: command.name() + '.1',
      command: [make_man_page, command, '@INPUT@', get_option('prefix') / manual_directory, names],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man1',
    )
  endif
endforeach
