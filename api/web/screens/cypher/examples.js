/** Queries to start from, most of them from the cookbook in docs/cypher.md. */

export const EXAMPLES = {
  "Which living firms are riskiest?": `
MATCH (e:Enterprise {portfolio: $portfolio})
WHERE e.standing IN ['live', 'cured'] AND e.pd IS NOT NULL
RETURN e.id, e.name, e.pd, e.final_grade ORDER BY e.pd DESC LIMIT 20`,

  "Who guarantees each other? (graph)": `
MATCH path = (a:Entity {portfolio: $portfolio})-[:GUARANTEES]->(b)-[:GUARANTEES]->(a)
WHERE a.id < b.id
RETURN path LIMIT 10`,

  "Where is risk concentrated?": `
MATCH (e:Enterprise {portfolio: $portfolio}) WHERE e.standing IN ['live', 'cured']
RETURN e.region AS region, e.industry AS industry, count(*) AS firms, avg(e.pd) AS mean_pd
ORDER BY mean_pd DESC LIMIT 10`,

  "How has one firm's PD moved?": `
MATCH (:Entity {portfolio: $portfolio, id: $id})-[:SCORED]->(s)-[:BY]->(:Model {active: true})
RETURN s.date, s.pd, s.grade ORDER BY s.date`,

  "What does each lender expect to lose?": `
MATCH (p:KnockonPortfolio {name: $portfolio}) WITH date(p.relations_as_of) AS day
MATCH (bank:Entity {portfolio: $portfolio})-[loan:LENDS_TO]->(e)
WHERE coalesce(loan.start <= day, true) AND coalesce(loan.end > day, true)
WITH bank, loan, CASE e.standing WHEN 'default' THEN 1.0 WHEN 'live', 'cured' THEN e.pd END AS pd
RETURN bank.id, sum(loan.amount) AS exposure,
       sum(loan.amount * pd * coalesce(loan.lgd, 0.45)) AS expected_loss,
       sum(CASE WHEN pd IS NULL THEN loan.amount END) AS without_pd
ORDER BY expected_loss DESC`,

  "Who supplies a firm, up to three tiers away? (graph)": `
MATCH path = SHORTEST 1 (s)-[:SUPPLIES]->{1,3}(e:Entity {portfolio: $portfolio, id: $id})
WHERE s <> e
RETURN path ORDER BY length(path) LIMIT 25`,

  "Which living firms sold to a customer that defaulted?": `
MATCH (s:Entity {portfolio: $portfolio})-[trade:SUPPLIES]->(c)-[:HAD]->(d:Event {type: 'default'})
WHERE coalesce(trade.end >= d.date, true) AND s.standing IN ['live', 'cured']
RETURN s.id, c.id AS customer, d.date, trade.amount ORDER BY d.date DESC LIMIT 20`,

  "Who is sued most?": `
MATCH (e:Entity {portfolio: $portfolio})-[:HAD]->(suit:Event {type: 'lawsuit'})
RETURN e.id, count(suit) AS suits, max(suit.date) AS newest, e.pd ORDER BY suits DESC LIMIT 10`,
};
