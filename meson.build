project(
  'opkit',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DOPKIT_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wwrite-strings',
  ),
  language: 'c',
)
root = include_directories('.')

recorder_only = get_option('recorder_only')
if get_option('tests') and recorder_only
  error('The tests need all the tools: leave out -Dtests or -Drecorder_only.')
endif

# Each command adds itself, and so gets a man page and completion.
commands = []
if not get_option('agents_only')
  subdir('format')
  subdir('record')
  if not recorder_only
    subdir('tools')
  endif
  subdir('packaging')
endif
subdir('agent')
if get_option('tests') and not get_option('agents_only')
  subdir('tests')
endif
