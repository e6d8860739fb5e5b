rule sample:
    output:
        samples=layout.SAMPLE,
    log:
        log_for(layout.SAMPLE),
    params:
        batch=batch_json,
    conda:
        ENVIRONMENT
    threads: threads_for(sample_cost)
    resources:
        mem_mb=memory_for(sample_cost),
        runtime=minutes_for(sample_cost),
    script:
        "../scripts/sample.py"
