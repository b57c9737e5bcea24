query_libraries = [format, cc.find_library('m'), cc.find_library('dl')]

query = declare_dependency(
  link_with: static_library(
    'query',
    'query/archives.c',
    'query/bounds.c',
    'query/builder.c',
    'query/call_tree.c',
    'query/caveats.c',
    'query/classes.c',
    'query/code.c',
    'query/debuginfod.c',
    'query/cost_basis.c',
    'query/excerpts.c',
    'query/repeats.c',
    'query/run_index.c',
    'query/spans.c',
    'query/filters.c',
    'query/holdings.c',
    'query/java_positions.c',
    'query/jit_builder.c',
    'query/js_alignment.c',
    'query/js_pairs.c',
    'query/js_symbols.c',
    'query/layout.c',
    'query/loader.c',
    'query/matching.c',
    'query/names.c',
    'query/naming.c',
    'query/objdump.c',
    'query/options.c',
    'query/output_tree.c',
    'query/profile.c',
    'query/profile_load.c',
    'query/redactor.c',
    'query/report_file.c',
    'query/runtimes.c',
    'query/selection.c',
    'query/sharing.c',
    'query/sieve.c',
    'query/source_match.c',
    'query/source_rule.c',
    'query/sources.c',
    'query/tally.c',
    dependencies: query_libraries,
  ),
  dependencies: query_libraries,
)

subdir('opannotate')
subdir('oparchive')
subdir('opexport')
subdir('opgprof')
subdir('opreport')
subdir('opview')
