//! API tokens, of which only a hash is kept.

use jiff::Timestamp;

use crate::{
    Result, Store,
    backend::sql::{columns, values},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub name: String,
    /// The part of the token that is not secret, by which it is found.
    pub id: String,
    pub hash: Vec<u8>,
    /// What it may do, as JSON.
    pub access: String,
    pub created_at: Timestamp,
}
columns!(Token: name, id, hash, access, created_at);

impl Store {
    /// Returns false, storing nothing, if the name is taken.
    pub async fn add_token(&self, token: Token) -> Result<bool> {
        let sql = format!(
            "INSERT INTO tokens ({}) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            Token::COLUMNS
        );
        let Token { name, id, hash, access, created_at } = token;
        self.write(&[], move |tx| {
            Ok(tx.execute(&sql, &values![name, id, hash, access, created_at])? > 0)
        })
        .await
    }

    pub async fn token(&self, id: &str) -> Result<Option<Token>> {
        let (sql, id) =
            (format!("SELECT {} FROM tokens WHERE id = $1", Token::COLUMNS), id.to_owned());
        self.read_in_company(format!("token {id}"), move |tx| tx.first(&sql, &values![id])).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let sql = format!("SELECT {} FROM tokens ORDER BY name", Token::COLUMNS);
        self.read(move |tx| tx.all(&sql, &[])).await
    }

    /// Returns whether there was such a token.
    pub async fn remove_token(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.write(&[], move |tx| {
            Ok(tx.execute("DELETE FROM tokens WHERE name = $1", &values![name])? > 0)
        })
        .await
    }
}
