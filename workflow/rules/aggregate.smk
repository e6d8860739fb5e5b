rule stamp:
    localrule: True
    output:
        touch(STAMP),
    priority: 2  # a data set's job, which has priority 1, waits for its stamp


rule record_config:
    localrule: True
    input:
        stamp=targets.config_stamp(),
    output:
        record="results/config.json",
    log:
        "results/logs/config.log",
    params:
        record=lambda wildcards: targets.record,
    conda:
        ENVIRONMENT
    script:
        "../scripts/record_config.py"


rule aggregate:
    localrule: True
    input:
        parts=lambda wildcards: targets.paths(),
        stamp=lambda wildcards: targets.tables_stamp(),
    output:
        runs_parquet="results/runs.parquet",
        timings_parquet="results/timings.parquet",
        timings_csv="results/timings.csv",
        m_star_parquet="results/m_star.parquet",
        m_star_csv=report(
            "results/m_star.csv",
            caption="../report/m_star.rst",
            category="Tables",
            labels={"table": "M*"},
        ),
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
        parts=lambda wildcards: targets.parts(),
        settings=lambda wildcards: targets.settings,
    conda:
        ENVIRONMENT
    script:
        "../scripts/aggregate.py"
