builder = find_program('build.py')

console_packages = custom_target(
  input: ['package.json', 'package-lock.json', '.npmrc'],
  output: 'packages.stamp',
  command: [builder, 'install', '@OUTPUT@', find_program('npm'), '@INPUT@'],
)
console_sources = custom_target(
  input: ['src/main.tsx', 'public/index.html', 'public/icon.svg'],
  output: 'console_assets.c',
  depfile: 'console_assets.d',
  depends: console_packages,
  depend_files: 'tsconfig.json',
  command: [builder, 'bundle', '@OUTPUT@', '@DEPFILE@', '@INPUT@'],
)
