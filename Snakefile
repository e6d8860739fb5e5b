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
        lambda wildcards: products.stamps(),
        rules.record_config.output,
        rules.aggregate.output if products.experiments else [],
        expand(rules.plot.output, name=products.experiments),
        expand(DATASET_RESULTS, name=products.datasets),
