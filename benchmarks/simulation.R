# A plain Monte Carlo loop, as papers write it. Prints the seconds for one replication.
# Usage: Rscript simulation.R BASE N P REPS SHRINK
arguments <- commandArgs(trailingOnly = TRUE)
base <- arguments[1]
n <- as.integer(arguments[2])
p <- as.integer(arguments[3])
reps <- as.integer(arguments[4])
shrink <- as.logical(arguments[5])

set.seed(1)
rho <- 0.9
x <- sqrt(1 - rho^2) * matrix(rnorm(n * p), n) + rho * rnorm(n)
centred <- scale(x, scale = FALSE)
beta <- eigen(crossprod(centred), symmetric = TRUE)$vectors[, 1]
eta <- drop(x %*% beta)
chance <- plogis(eta)
x1 <- cbind(1, x)
norms <- sqrt(colSums(centred^2))
fixed <- eigen(crossprod(centred) / tcrossprod(norms), symmetric = TRUE)
family <- binomial()
rlm <- MASS::rlm

# The squared errors of the base alone or, with `shrink`, of ridge and KL at k = hkb as well.
replication <- function() {
  spectrum <- fixed
  if (base == "ols") {
    fit <- lm.fit(x1, eta + rnorm(n))
    if (shrink) sigma2 <- sum(fit$residuals^2) / (n - p - 1)
  } else if (base == "huber") {
    fit <- rlm(x1, eta + rnorm(n))
    if (shrink) {
      u <- fit$residuals / fit$s
      sigma2 <- fit$s^2 * sum(pmin(u^2, 1.345^2)) / (n - p - 1) / mean(abs(u) <= 1.345)^2
    }
  } else {
    fit <- glm.fit(x1, rbinom(n, 1, chance), family = family)
    if (shrink) {
      sigma2 <- 1
      spectrum <- eigen(crossprod(qr.R(fit$qr)[-1, -1]) / tcrossprod(norms), symmetric = TRUE)
    }
  }
  slopes <- fit$coefficients[-1]
  if (!shrink) return(sum((slopes - beta)^2))
  lam <- spectrum$values
  alpha <- drop(crossprod(spectrum$vectors, slopes * norms))
  k <- p * sigma2 / sum(alpha^2)
  factors <- cbind(1, lam / (lam + k), (lam - k) / (lam + k))
  colSums((spectrum$vectors %*% (factors * alpha) / norms - beta)^2)
}

loop <- function(reps) {
  total <- 0
  for (r in seq_len(reps)) total <- total + replication()
  total / reps
}

options(warn = -1)
invisible(loop(50))  # R compiles a function on its first calls
cat(system.time(loop(reps))[["elapsed"]] / reps)
