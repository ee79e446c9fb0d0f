# Prints the seconds of coxph: Rscript cox.R FILE ROWS
# The file has a time, a status and the predictors.
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
table <- matrix(values, as.integer(arguments[2]), byrow = TRUE)
x <- table[, -(1:2)]
cat(min(replicate(2, system.time(coxph(Surv(table[, 1], table[, 2]) ~ x))[["elapsed"]])))
