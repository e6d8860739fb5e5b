rule theory:
    output:
        predictions=layout.THEORY,
    log:
        log_for(layout.THEORY),
    params:
        batch=batch_json,
    conda:
        ENVIRONMENT
    threads: threads_for(theory_cost)
    resources:
        mem_mb=memory_for(theory_cost),
        runtime=minutes_for(theory_cost),
    script:
        "../scripts/theory.py"
