from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/study.smk"
include: "workflow/rules/experiments.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/plot.smk"
include: "workflow/rules/datasets.smk"


report: "workflow/report/study.rst"


rule all:
    default_target: True
    input:
        lambda wildcards: targets.stamps(),
        rules.record_config.output,
        rules.aggregate.output if targets.experiments else [],
        expand(rules.plot.output, name=targets.experiments),
        expand(DATASET_RESULTS, name=targets.datasets),
