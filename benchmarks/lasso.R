# Prints the least seconds of a cross-validated fit: Rscript lasso.R FILE ROWS MODEL
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
table <- matrix(values, as.integer(arguments[2]), byrow = TRUE)
x <- table[, -1]
y <- table[, 1]
model <- arguments[3]
invisible(loadNamespace(if (model == "pls") "pls" else "glmnet"))
fit <- switch(model,
  pls = function() pls::plsr(y ~ x, ncomp = min(ncol(x), 20), scale = TRUE, validation = "CV"),
  elastic_net = function() glmnet::cv.glmnet(x, y, alpha = 0.5),
  function() glmnet::cv.glmnet(x, y, family = model)
)
times <- c()
while (sum(times) < 1) times <- c(times, system.time(fit())[["elapsed"]])
cat(min(times))
