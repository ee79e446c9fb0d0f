# Prints the seconds of coxph: Rscript cox.R FILE ROWS fit|study
# The file has a time, a status and the predictors. A study draws new times for each replication.
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
table <- matrix(values, as.integer(arguments[2]), byrow = TRUE)
x <- table[, -(1:2)]
if (arguments[3] == "fit") {
  cat(min(replicate(2, system.time(coxph(Surv(table[, 1], table[, 2]) ~ x))[["elapsed"]])))
} else {
  rate <- exp(x %*% rep(0.5, ncol(x)))
  once <- function() {
    event <- rexp(nrow(x), rate)
    leaving <- rexp(nrow(x), 0.3)
    sum((coef(coxph(Surv(pmin(event, leaving), event <= leaving) ~ x)) - 0.5)^2)
  }
  once() -> warm
  cat(system.time(replicate(300, once()))[["elapsed"]] / 300)
}
