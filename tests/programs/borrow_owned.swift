// A copy of an owned value may borrow it only until that value is given away.

final class Token {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never) func show(_ token: Token) { print("show", token.name) }

@inline(never) func discard(_ token: __owned Token?) { print("discard") }
@inline(never) func make(_ name: String) -> Token? { Token(name) }

@inline(never) func inspectedFirst() {
    let token = make("first")
    if let inner = token { show(inner) }
    discard(consume token)
}

@inline(never) func givenAwayFirst() {
    let token = make("second")
    if let inner = token {
        discard(consume token)
        show(inner)
    }
}

func run() {
    inspectedFirst()
    givenAwayFirst()
}

run()
