//! The order of the Sessions table, by the column that the user chose.

use std::cmp::Reverse;

use driga_connect::words;
use driga_proto::time::millis;
use driga_proto::v1::Session;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    State,
    Age,
    Name,
    Agent,
    Project,
    Context,
    Tokens,
    Cost,
}

/// What is not known comes last, either way round.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Forward(Value),
    Backward(Reverse<Value>),
    Unknown,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Number(i64),
    Text(String),
}

impl Sort {
    pub const ALL: [Self; 8] =
        [Self::State, Self::Age, Self::Name, Self::Agent, Self::Project, Self::Context, Self::Tokens, Self::Cost];

    /// Among sessions in one state, the longest in it comes first. Other ties keep the collector's order.
    pub fn place(self, session: &Session, is_reversed: bool) -> [Place; 2] {
        let place = |value| match value {
            Some(value) if is_reversed => Place::Backward(Reverse(value)),
            value => value.map_or(Place::Unknown, Place::Forward),
        };
        [self.value(session), Self::Age.value(session).filter(|_| self == Self::State)].map(place)
    }

    /// Figures start with the largest.
    fn value(self, session: &Session) -> Option<Value> {
        let figure = |figure: f64| Value::Number((-figure * 1e6) as i64);
        let text = |text: &str| Value::Text(text.to_lowercase());
        Some(match self {
            Self::State => Value::Number(session.urgency?.into()),
            Self::Age => Value::Number(millis(session.state_since?)),
            Self::Name => text(&words::name(session)),
            Self::Agent => text(&session.agent),
            Self::Project => text(&words::project(Some(session.project.as_ref()?))),
            Self::Context => figure(words::context_share(session)?),
            Self::Tokens => figure(session.tokens?.total() as f64),
            Self::Cost => figure(session.cost_usd?),
        })
    }
}
