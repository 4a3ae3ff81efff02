package tokens

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	english = `The ferry left an hour late, and by then most of us had given up on dinner. I asked the
woman at the desk whether we'd still make the connection in Bergen. "Probably not," she said, "but
there's a bus at six, and they'll honour your ticket." So we found a corner near the engine room,
spread out our coats, and played cards until the lights of the first islands came into view.`

	medical = `Hepatotoxicity from acetaminophen follows the depletion of glutathione, after which the
reactive metabolite binds mitochondrial proteins and causes centrilobular necrosis. Acetylcysteine
replenishes the precursor. Coagulopathy, encephalopathy and a rising creatinine predict transplantation,
whereas aminotransferase concentrations, however spectacular, correlate poorly with the prognosis.`

	chinese = `昨天下午我去了一趟图书馆，想找几本关于城市规划的书。管理员告诉我，大部分已经被借走了，不过可以在网上预约。` +
		`回家的路上突然下起大雨，我只好躲进街角的面馆，一边吃牛肉面，一边听老板抱怨房租又涨了。`
	traditional = `颱風過後，漁港裡到處是斷裂的纜繩與翻覆的舢舨。幾位老漁夫蹲在堤防邊修補網具，誰也沒有說話，遠處的燈塔依舊緩緩轉動。`
	literary    = `暮霭沉沉，孤鹜掠汀，老叟倚棹而歌。其声呜咽，闻者怆然。余问其故，叟曰：少壮羁旅，耄耋方归，闾巷犹存，亲朋俱殁矣。`
	japanese    = `昨日は駅の近くの喫茶店で友達と待ち合わせをしました。コーヒーを飲みながら、来月の旅行の計画について二時間ほど話し合いました。`
	korean      = `어제는 역 근처 카페에서 친구를 만났습니다. 커피를 마시면서 다음 달 여행 계획에 대해 두 시간쯤 이야기를 나누었습니다.`
	russian     = `Вчера мы долго гуляли по набережной, а потом зашли в маленькое кафе у вокзала и обсуждали планы на будущее лето.`
	arabicProse = `ذهبنا أمس إلى السوق القديم واشترينا بعض الفاكهة، ثم جلسنا في مقهى صغير وتحدثنا عن خطط السفر في الصيف القادم.`
	german      = `Gestern sind wir lange am Ufer spazieren gegangen und haben danach im Bahnhofscafé über die Urlaubspläne für nächsten Sommer gesprochen.`
	emojis      = `Shipped 🎉🚀 thanks all 🙏 👩‍💻👨‍👩‍👧 🇳🇴 ✅ ⚠️ ❤️ 🦀🧪🪲 😂😂😂 👍🏽`
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	return data
}

func lines(n int, line func(r *rand.Rand) string) string {
	r := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for range n {
		text.WriteString(line(r))
	}
	return text.String()
}

func records(indent string) string {
	names := strings.Fields(english)
	return lines(60, func(r *rand.Rand) string {
		record := map[string]any{
			"order_id": fmt.Sprintf("%X", r.Uint32()), "price": float64(r.IntN(99999)) / 100, "isGift": r.IntN(2) == 0,
			"customer": map[string]any{"name": names[r.IntN(len(names))], "tags": []string{"new", "eu-west"}, "note": nil},
			"created":  fmt.Sprintf("2025-%02d-%02dT10:00:00Z", 1+r.IntN(12), 1+r.IntN(28)),
		}
		data, _ := json.Marshal(record)
		if indent != "" {
			data, _ = json.MarshalIndent(record, "", indent)
		}
		return string(data) + "\n"
	})
}

// sample is a text and the errors allowed on it, in percent.
type sample struct {
	name, text string
	low, high  float64
}

func samples() []sample {
	encode := base64.StdEncoding.EncodeToString
	return []sample{
		{"English", english, -10, 10},
		{"medical English", medical, -10, 15},
		{"compact JSON", records(""), -10, 10},
		{"indented JSON", records("  "), -10, 10},
		{"Chinese", chinese, -10, 10},
		{"traditional Chinese", traditional, -10, 10},
		{"literary Chinese", literary, -10, 10},
		{"base64 of noise", encode(randomBytes(6000)), -10, 10},
		{"base64 of text", encode([]byte(english + medical + chinese)), -10, 10},
		{"base64 of JSON", encode([]byte(records(" "))), -10, 10},
		{"base64 of zeros", encode(make([]byte, 3000)), -10, 100},
		{"hex", hex.EncodeToString(randomBytes(3000)), -10, 10},
		{"digits", lines(500, func(r *rand.Rand) string { return fmt.Sprint(r.Uint64()) }), -1, 1},
		{"columns", lines(200, func(r *rand.Rand) string { return fmt.Sprintf("%8d %12.3f\n", r.IntN(9999), r.Float64()) }), -10, 10},
		{"spaces", strings.Repeat(" ", 4000), -10, 100},
		{"tabs", strings.Repeat("\t", 4000), -10, 100},
		{"line ends", strings.Repeat("\n", 4000), -10, 100},
		{"mixed blanks", lines(4000, func(r *rand.Rand) string { return string(" \t\n"[r.IntN(3)]) }), -15, 100},
		{"one letter", strings.Repeat("a", 4000), -10, 200},
		{"one syllable", strings.Repeat("the", 1000), -15, 100},
		{"rules", strings.Repeat(strings.Repeat("-", 72)+"\n"+strings.Repeat("─", 40)+"\n", 20), -10, 200},
		{"Japanese", japanese, -15, 20},
		{"Korean", korean, -15, 20},
		{"Russian", russian, -15, 25},
		{"Arabic", arabicProse, -15, 25},
		{"German", german, -15, 25},
		{"emoji", emojis, -15, 25},
	}
}
