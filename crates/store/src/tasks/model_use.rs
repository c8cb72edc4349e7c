//! The tokens that a model has used, by day and by run.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Result, RunKey, Store,
    backend::sql::{FromRow, Row, values},
};

/// Tokens, as the service counted them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ModelUse {
    pub questions: u64,
    pub failures: u64,
    pub usage: Usage,
}

/// The line of a log to which a question is charged.
#[derive(Debug, Clone)]
pub enum Payer {
    Run(RunKey),
    JobRun(i64),
}

impl Store {
    /// Counts one question.
    pub async fn count_model_use(
        &self,
        day: String,
        payer: Payer,
        usage: Usage,
        failed: bool,
    ) -> Result<()> {
        let Usage { input_tokens, output_tokens } = usage;
        self.write(&[], move |tx| {
            let sql = "INSERT INTO model_use VALUES ($1, 1, $2, $3, $4) ON CONFLICT (day) DO UPDATE
                SET questions = model_use.questions + 1, failures = model_use.failures + $2,
                    input_tokens = model_use.input_tokens + $3, output_tokens = model_use.output_tokens + $4";
            tx.execute(sql, &values![day, failed, input_tokens, output_tokens])?;
            let add = "SET input_tokens = input_tokens + $1, output_tokens = output_tokens + $2";
            match payer {
                Payer::Run(RunKey { source, started_at }) => tx.execute(
                    &format!("UPDATE runs {add} WHERE source = $3 AND started_at = $4"),
                    &values![input_tokens, output_tokens, source, started_at],
                ),
                Payer::JobRun(id) => tx.execute(
                    &format!("UPDATE job_runs {add} WHERE id = $3"),
                    &values![input_tokens, output_tokens, id],
                ),
            }
            .map(drop)
        })
        .await
    }

    /// The use on one day, or ever.
    pub async fn model_use(&self, day: Option<String>) -> Result<ModelUse> {
        let sums = ["questions", "failures", "input_tokens", "output_tokens"]
            .map(|column| format!("CAST(coalesce(sum({column}), 0) AS BIGINT)"));
        let sql =
            format!("SELECT {} FROM model_use WHERE day = coalesce($1, day)", sums.join(", "));
        let (questions, failures, usage) = self.read(move |tx| tx.one(&sql, &values![day])).await?;
        Ok(ModelUse { questions, failures, usage })
    }
}

impl FromRow for Usage {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { input_tokens: row.take()?, output_tokens: row.take()? })
    }
}
