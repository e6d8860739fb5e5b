rule plot:
    localrule: True
    input:
        parts=lambda wildcards: targets.paths(wildcards.name),
        stamp=lambda wildcards: targets.figure_stamp(wildcards.name),
    output:
        png=report(
            "results/figures/{name}.png",
            caption="../report/figure.rst",
            category="Experiments",
            labels={"experiment": "{name}"},
        ),
        pdf="results/figures/{name}.pdf",
    log:
        "results/logs/figures/{name}.log",
    params:
        parts=lambda wildcards: targets.parts(wildcards.name),
        figure=lambda wildcards: targets.figure(wildcards.name),
    conda:
        ENVIRONMENT
    script:
        "../scripts/plot.py"
