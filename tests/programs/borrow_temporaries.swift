// A stack slot may borrow its value only if nothing changes or takes what it holds.

final class Token {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never) func show(_ token: Token) { print("show", token.name) }

@inline(never) func describe<T>(_ value: T) { show(value as! Token) }
@inline(never) func replace(_ slot: inout Token) { slot = Token("second") }

@inline(never) func neverChanged(_ token: Token) {
    var local: Token
    local = token
    describe(local)
}

@inline(never) func changed(_ token: Token) {
    var local = token
    replace(&local)
    describe(local)
}

func run() {
    let token = Token("first")
    neverChanged(token)
    changed(token)
    show(token)
}

run()
