project('gst-codi', version: '0.1.0', license: 'MIT OR Apache-2.0', meson_version: '>= 0.61')

cargo = find_program('cargo', version: '>= 1.92')
foreach name : ['gstreamer-1.0', 'gstreamer-app-1.0', 'gstreamer-video-1.0']
  dependency(name, version: '>= 1.20')
endforeach
dependency('pangocairo')

features = []
if dependency('gstreamer-analytics-1.0', version: '>= 1.24', required: get_option('analytics')).found()
  features += 'analytics'
endif
if get_option('cuda')
  find_program('nvcc', dirs: '/usr/local/cuda/bin')
  features += 'cuda'
endif
summary('Features', features)

built = custom_target(
  'cargo',
  output: ['libgstcodi.so', 'codi'],
  command: [find_program('scripts/meson-cargo'), cargo, '@OUTPUT0@', '@DEPFILE@', ','.join(features)],
  depfile: 'codi.d',
  depend_files: ['Cargo.lock', 'Cargo.toml', 'cli/Cargo.toml', 'plugins/codi/Cargo.toml'],
  console: true,
  install: true,
  install_dir: [get_option('libdir') / 'gstreamer-1.0', get_option('bindir')],
)

# The command writes these itself.
if get_option('manual')
  share = get_option('datadir')
  foreach name, page : {
    'codi.1': [['man'], get_option('mandir') / 'man1'],
    'codi.bash': [['completions', 'bash'], share / 'bash-completion/completions'],
    'codi.fish': [['completions', 'fish'], share / 'fish/vendor_completions.d'],
    '_codi': [['completions', 'zsh'], share / 'zsh/site-functions'],
  }
    # Named by itself, it would be looked for on the PATH.
    command = ['env', built[1].full_path(), page[0]]
    custom_target(name, output: name, command: command, depends: built, capture: true, install: true, install_dir: page[1])
  endforeach
endif

docs = get_option('datadir') / 'doc/gst-codi'
install_data('README.md', 'CHANGELOG.md', 'LICENSE-APACHE', 'LICENSE-MIT', install_dir: docs)
install_data('weights/README.md', install_dir: docs / 'weights')
foreach folder : ['deploy', 'docs', 'examples']
  install_subdir(folder, install_dir: docs, exclude_directories: '__pycache__')
endforeach
