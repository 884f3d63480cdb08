// The borrow of a link in a chain may be lengthened only while that link cannot be replaced.

final class Token {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never) func show(_ token: Token) { print("show", token.name) }

final class Link {
    let token: Token
    init(_ name: String) { token = Token(name) }
}

final class Chain {
    let fixed = Link("fixed")
    var loose = Link("loose")
}

@inline(never) func replaceAndShow(_ chain: Chain, _ token: Token) {
    chain.loose = Link("after " + token.name)
    show(token)
}

@inline(never) func throughConstant(_ chain: Chain) { replaceAndShow(chain, chain.fixed.token) }
@inline(never) func throughVariable(_ chain: Chain) { replaceAndShow(chain, chain.loose.token) }

func run() {
    let chain = Chain()
    throughVariable(chain)
    throughConstant(chain)
}

run()
