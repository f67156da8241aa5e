\name{pirls_probe}
\alias{pirls_probe}
\alias{pirls-options}
\title{Backends and Options}
\description{Signals the error that says why a backend cannot run here. For the GPU it starts CUDA.}
\usage{pirls_probe(backend = "gpu")}
\arguments{\item{backend}{as for \code{\link{pirls}}.}}
\value{\code{TRUE}, invisibly, if it can run.}
\section{Options}{
  \describe{
    \item{\code{pirls.threads}}{the number of CPU threads, which never changes a result. The default
      is the environment variable \env{PIRLS_THREADS}, or else the cores that \R may use. Set it to
      1 around \code{parallel::mclapply}, whose children can use the CPU but not a GPU that their
      parent has started.}
    \item{\code{pirls.device}}{the CUDA device, counting from 0, or several, which share out the rows.}
    \item{\code{pirls.device_memory}}{the most bytes that the data of a fit may take on each device.
      Rows that do not fit are streamed. The default is what is free.}
    \item{\code{pirls.cache}}{the folder that keeps compiled kernels and families between sessions,
      or \code{""} for none. Its size is bounded and it may be deleted at any time. The default is
      \env{PIRLS_CACHE_DIR}, or else \code{tools::R_user_dir("pirls", "cache")}; under
      \command{R CMD check} it is a temporary folder.}
  }
}
\examples{tryCatch(pirls_probe("gpu"), pirls_error_no_gpu = conditionMessage)}
\keyword{utilities}
