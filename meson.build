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

if not get_option('agents_only')
  subdir('format')
  subdir('record')
  subdir('tools')
endif
subdir('agent')
if get_option('tests') and not get_option('agents_only')
  subdir('tests')
endif
