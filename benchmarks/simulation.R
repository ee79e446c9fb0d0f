# A plain Monte Carlo loop, as papers write it. Prints the seconds for one replication.
# Usage: Rscript simulation.R lm.fit|glm.fit|rlm|coxph N P REPS
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
n <- as.integer(arguments[2])
p <- as.integer(arguments[3])
reps <- as.integer(arguments[4])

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
if (peer == "coxph") library(survival)
leaving_rate <- exp(uniroot(function(at) mean(plogis(at - eta)) - 0.3, c(-50, 50))$root)

# The squared errors of the base, and of ridge and KL at k = hkb.
errors <- function(fit, sigma2, spectrum) {
  lam <- spectrum$values
  alpha <- drop(crossprod(spectrum$vectors, fit$coefficients[-1] * norms))
  k <- p * sigma2 / sum(alpha^2)
  factors <- cbind(1, lam / (lam + k), (lam - k) / (lam + k))
  colSums((spectrum$vectors %*% (factors * alpha) / norms - beta)^2)
}

replication <- switch(peer,
  lm.fit = function() {
    fit <- lm.fit(x1, eta + rnorm(n))
    errors(fit, sum(fit$residuals^2) / (n - p - 1), fixed)
  },
  rlm = function() {
    fit <- rlm(x1, eta + rnorm(n))
    u <- fit$residuals / fit$s
    errors(fit, fit$s^2 * sum(pmin(u^2, 1.345^2)) / (n - p - 1) / mean(abs(u) <= 1.345)^2, fixed)
  },
  glm.fit = function() {
    fit <- glm.fit(x1, rbinom(n, 1, chance), family = family)
    errors(fit, 1, eigen(crossprod(qr.R(fit$qr)[-1, -1]) / tcrossprod(norms), symmetric = TRUE))
  },
  coxph = function() {  # 30% are censored
    event <- rexp(n, exp(eta))
    leaving <- rexp(n, leaving_rate)
    sum((coef(coxph(Surv(pmin(event, leaving), event <= leaving) ~ x)) - beta)^2)
  }
)

loop <- function(reps) {
  total <- 0
  for (r in seq_len(reps)) total <- total + replication()
  total / reps
}

options(warn = -1)
invisible(loop(50))  # R compiles a function on its first calls
cat(system.time(loop(reps))[["elapsed"]] / reps)
