rule fit:
    input:
        samples=layout.SAMPLE,
    output:
        fits=layout.FIT,
    log:
        log_for(layout.FIT),
    params:
        batch=batch_json,
    conda:
        ENVIRONMENT
    threads: threads_for(fit_cost)
    resources:
        mem_mb=memory_for(fit_cost),
        runtime=minutes_for(fit_cost),
    script:
        "../scripts/fit.py"
