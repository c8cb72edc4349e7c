//! Asking the configured model: within a deadline and a budget, counted, and not while it is down.

mod anthropic;
mod client;
mod config;
mod openai;
mod question;
mod reading;

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use tidings_core::{Priority, Record, time};
use tidings_store::Payer;
pub use tidings_store::{ModelUse, Usage};
use tokio::sync::Semaphore;

pub use self::{
    config::ModelConfig,
    question::{Answer, Model, ModelError, Question},
};
pub use crate::tasks::CONDENSE_PROMPT;
use crate::{Engine, Result, select::SYSTEM_SOURCE};

/// How many records one process has at the model at a time.
pub(crate) const AT_ONCE: usize = 5;
/// How long a model is left alone after it has failed that many times in a row.
const REST: Duration = Duration::from_mins(1);
/// A wait that the server asks for is sat out twice if it is no longer, and does not count against the deadline.
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// So many useless answers in a row, or as a day's only ones, are told of.
const USELESS_ANSWERS: usize = 3;
const CUT: &str = "the model's server cut the prompt short; give the model a longer context, which for Ollama is OLLAMA_CONTEXT_LENGTH";

#[derive(Clone)]
pub struct ModelSettings {
    pub client: Arc<dyn Model>,
    /// For condensing one record.
    pub timeout: Duration,
    pub daily_tokens: Option<u64>,
}

pub(crate) struct State {
    turns: Semaphore,
    /// How many questions in a row have found it down, and when the last did.
    failures: Mutex<(usize, Timestamp)>,
    useless_in_a_row: AtomicUsize,
}

impl Default for State {
    fn default() -> Self {
        Self {
            turns: Semaphore::new(AT_ONCE),
            failures: Mutex::default(),
            useless_in_a_row: 0.into(),
        }
    }
}

impl State {
    fn failures(&self) -> MutexGuard<'_, (usize, Timestamp)> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Engine {
    /// The outer error is the store's.
    pub async fn ask_model(
        &self,
        question: &Question,
        time_limit: Duration,
        payer: Payer,
    ) -> Result<Result<String, ModelError>> {
        let Some(model) = &self.settings.model else {
            return Ok(Err(ModelError::Unavailable("this process has no model".into())));
        };
        let day = self.today();
        if let Some(budget) = model.daily_tokens {
            let used = self.store.model_use(Some(day.clone())).await?.usage;
            if used.input_tokens + used.output_tokens >= budget {
                let cause = format!("today's budget of {budget} tokens is used up");
                let remedy = "wait for tomorrow, or raise model.daily_token_budget".into();
                let error = ModelError::Fix { cause, remedy };
                self.tell_of_model("model_budget", &error).await?;
                return Ok(Err(error));
            }
        }
        let Answer { text, usage } = self.answer_within(&*model.client, question, time_limit).await;
        self.store.count_model_use(day.clone(), payer, usage, text.is_err()).await?;

        let down =
            text.as_ref().err().filter(|error| !matches!(error, ModelError::Unanswerable(_)));
        let in_a_row = {
            let mut failures = self.model_state.failures();
            *failures = (down.map_or(0, |_| failures.0 + 1), self.clock.now());
            failures.0
        };
        let useless = &self.model_state.useless_in_a_row;
        match &text {
            Ok(_) => useless.store(0, Ordering::Relaxed),
            Err(error @ ModelError::Unanswerable(cause)) if cause == CUT => {
                self.tell_of_model("model_context", error).await?
            }
            Err(error @ ModelError::Unanswerable(_)) => {
                // Each command is a new process, which counts from none.
                let ModelUse { questions, failures, .. } = self.store.model_use(Some(day)).await?;
                let today = if failures == questions { failures as usize } else { 0 };
                if today.max(useless.fetch_add(1, Ordering::Relaxed) + 1) >= USELESS_ANSWERS {
                    self.tell_of_model("model_answers", error).await?;
                }
            }
            Err(ModelError::Unavailable(_)) if in_a_row < AT_ONCE => {}
            Err(error) => self.tell_of_model("model_outage", error).await?,
        }
        Ok(text)
    }

    /// Has it condense a short message, and then one past the smallest of the usual contexts, which gives a warning
    /// unless the server cuts it in silence.
    pub async fn rehearse_model(
        &self,
        model: &ModelSettings,
    ) -> Result<Option<ModelError>, ModelError> {
        let ask = async |lines: usize| {
            let question = crate::tasks::question_to_condense(
                CONDENSE_PROMPT,
                &"The van is due at the yard by noon.\n".repeat(lines),
            );
            self.answer_within(&*model.client, &question, model.timeout).await.text
        };
        ask(2).await?;
        match ask(600).await {
            Err(ModelError::Unanswerable(cause)) if cause == CUT => {
                Err(ModelError::Unanswerable(cause))
            }
            long => Ok(long.err()),
        }
    }

    async fn answer_within(
        &self,
        model: &dyn Model,
        question: &Question,
        limit: Duration,
    ) -> Answer {
        let mut answer = self.ask_once(model, question, limit).await;
        for _ in 0..2 {
            match answer.text {
                Err(ModelError::Wait { wait, .. }) if wait <= LONGEST_WAIT => {
                    self.clock.sleep_until(time::after(self.clock.now(), wait)).await
                }
                _ => break,
            }
            answer = self.ask_once(model, question, limit).await;
        }
        if reading::was_cut(question, answer.usage.input_tokens) {
            answer.text = Err(ModelError::Unanswerable(CUT.into()));
        }
        answer
    }

    async fn ask_once(&self, model: &dyn Model, question: &Question, limit: Duration) -> Answer {
        let deadline = time::after(self.clock.now(), limit);
        tokio::select! {
            answer = model.ask(question) => answer,
            () = self.clock.sleep_until(deadline) => {
                ModelError::Unavailable(format!("the model gave no answer in {}", time::rough(limit))).into()
            }
        }
    }

    /// Whoever asks about a record holds one of these meanwhile.
    pub(crate) async fn model_turn(&self) -> impl Sized {
        self.model_state.turns.acquire().await
    }

    pub(crate) fn is_model_resting(&self) -> bool {
        let (in_a_row, last) = *self.model_state.failures();
        in_a_row >= AT_ONCE && time::apart(last, self.clock.now()) < REST
    }

    /// Once a day for each kind of trouble.
    async fn tell_of_model(&self, record_type: &str, error: &ModelError) -> Result<()> {
        let news = format!("The model cannot be used, so messages go out as they came\n{error}");
        let record = Record {
            record_type: record_type.into(),
            priority: Some(Priority::High),
            immutable: true,
            ..Record::new(format!("{record_type}:{}", self.today()), news)
        };
        self.post(SYSTEM_SOURCE, record).await.map(drop)
    }

    fn today(&self) -> String {
        self.settings.zone.to_datetime(self.clock.now()).date().to_string()
    }
}
