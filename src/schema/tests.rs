//! Tests of compiling and validating.
