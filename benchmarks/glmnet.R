# Node-wise glmnet fits. Prints the seconds spent in glmnet, and writes the ±1 coefficients.
suppressMessages(library(glmnet))
invisible(compiler::enableJIT(0))  # Compiling this script's function would count as glmnet's time.
args <- commandArgs(trailingOnly = TRUE)
m <- as.integer(args[2])
n <- as.integer(args[3])
task <- args[4]
lam <- as.numeric(args[5])
nodes <- as.integer(strsplit(args[6], ",")[[1]])
X <- matrix(as.numeric(readBin(file.path(args[1], "X"), "integer", m * n, size = 1)), m)

regress <- function(x, y) {
  switch(task,
    linear = glmnet(x, y, lambda = lam, standardize = FALSE, thresh = 1e-12),
    logistic = glmnet(x, y, "binomial", lambda = lam / 2, standardize = FALSE, thresh = 1e-12),
    ebic = glmnet(x, y, "binomial")  # the call that IsingFit makes
  )
}

invisible(regress(X[, -1], X[, 1]))  # loads R's lazy code
seconds <- 0
B <- matrix(0, n + 1, length(nodes))
for (k in seq_along(nodes)) {
  x <- X[, -nodes[k]]
  start <- Sys.time()
  fit <- regress(x, X[, nodes[k]])
  seconds <- seconds + as.numeric(Sys.time() - start, units = "secs")
  best <- which.min(deviance(fit) + fit$df * (log(m) + 0.5 * log(n - 1)))
  B[-nodes[k], k] <- c(fit$beta[, best], fit$a0[best]) / if (task == "linear") 1 else 2
}
writeBin(as.vector(B), file.path(args[1], "B"))
cat(seconds)
