presets = []
foreach name : ['pypi', 'npm', 'crates', 'go', 'maven', 'debian', 'ubuntu', 'github', 'huggingface',
                'anthropic', 'openai', 'gemini', 'mistral', 'background']
  presets += files('../../configs/presets' / name + '.yaml')
endforeach

sources = files(run_command('find', '.', '-name', '*.c', '!', '-name', 'main.c', check: true).stdout().split())
sources += custom_target(
  input: presets,
  output: 'preset_files.c',
  command: [find_program('embed_presets.py'), '@OUTPUT@', '@INPUT@'],
)
needs = [policy_dep, classify_dep, nettle, dependency('yaml-0.1'), dependency('libidn2'),
         dependency('libpsl'), dependency('libpcre2-8'),
         dependency('libcurl', include_type: 'system'), jansson,
         cc.find_library('unistring')]

config_dep = declare_dependency(
  link_with: static_library('config', sources, dependencies: needs),
  dependencies: needs,
)
