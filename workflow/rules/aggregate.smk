rule stamp:
    localrule: True
    output:
        STAMP,
    log:
        "results/logs/stamps/{kind}/{name}/{digest}.log",
    conda:
        ENVIRONMENT
    shell:
        'rm -f "$(dirname {output:q})"/* && touch {output:q} 2> {log:q}'


rule record_config:
    localrule: True
    input:
        stamp=products.stamp("tables", "config"),
    output:
        record="results/config.json",
    log:
        "results/logs/config.log",
    params:
        record=lambda wildcards: products.record,
        kept=lambda wildcards: {
            "figures": list(products.experiments),
            "datasets": list(products.datasets),
        },
    conda:
        ENVIRONMENT
    script:
        "../scripts/record_config.py"


rule aggregate:
    localrule: True
    input:
        parts=lambda wildcards: products.paths(),
        stamp=lambda wildcards: products.stamp("tables", "results"),
    output:
        runs_parquet="results/runs.parquet",
        theory_parquet="results/theory.parquet",
        theory_csv=report(
            "results/theory.csv",
            caption="../report/theory.rst",
            category="Tables",
            labels={"table": "theory"},
        ),
        comparison_parquet="results/comparison.parquet",
        comparison_csv=report(
            "results/comparison.csv",
            caption="../report/comparison.rst",
            category="Tables",
            labels={"table": "comparison"},
        ),
    log:
        "results/logs/aggregate.log",
    params:
        parts=lambda wildcards: products.parts(),
        settings=lambda wildcards: products.settings,
    conda:
        ENVIRONMENT
    script:
        "../scripts/aggregate.py"
