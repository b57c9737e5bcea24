commands += executable('ophelp', 'main.c', dependencies: record, install: true)
